"""Labelled face video, rendered from the ICT-FaceKit head. Lengths are in centimetres."""
