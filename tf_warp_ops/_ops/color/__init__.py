"""Pictures of flow, composed from stock ops."""
