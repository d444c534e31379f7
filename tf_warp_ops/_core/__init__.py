"""What the op families share: types, argument checks, the loader, the choice of backend and the Keras bridge."""
