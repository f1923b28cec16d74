"""What a computation is: nodes, views, dtypes and the primitives. Nothing here knows a device."""
