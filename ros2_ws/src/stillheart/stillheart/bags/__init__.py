"""Bags, read and written without ROS."""

from stillheart.bags.columns import Columns
from stillheart.bags.discovery import is_bag
from stillheart.bags.poses import Poses, read_motion, read_poses
from stillheart.bags.reader import Bag, Message
from stillheart.bags.storage import Topic
from stillheart.bags.writer import BagWriter

__all__ = ["Bag", "BagWriter", "Columns", "Message", "Poses", "Topic", "is_bag", "read_motion", "read_poses"]
