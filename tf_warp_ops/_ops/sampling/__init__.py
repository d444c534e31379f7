"""Reading images at coordinates, and adding values into them."""
