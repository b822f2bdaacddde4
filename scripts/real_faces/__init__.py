"""The model card's measures on real faces. Photos are measured one at a time, uncalibrated."""
