"""Reading the exports that labelling tools write for YOLO."""
