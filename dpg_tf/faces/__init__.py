"""From a file to aligned face crops: decode, detect, fit the mesh, track, align; gaze and pose."""
