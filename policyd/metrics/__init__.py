"""The figures that policyd gives to Prometheus."""
