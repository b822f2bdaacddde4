"""Train and test on the splits of a data set, and report the scores: for DPG and for trees."""
