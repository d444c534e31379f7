"""Reading images through flat transforms, for the stand-in of Addons."""
