# One precondition for engaging.
string name      # the reason that the bridge gives when this check fails
bool passed
string detail    # the measured value, and the parameter that limits it
string fix
