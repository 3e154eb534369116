"""The checks of `stillheart doctor`. Their limits are the bridge's own."""
