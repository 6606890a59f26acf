"""Many sleeps and wakes under numbered traffic, for the cases `soak` and `kills`."""
