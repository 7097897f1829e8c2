"""Where sums are computed: threads and partitions."""
