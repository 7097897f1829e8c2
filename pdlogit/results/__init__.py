"""What a fit holds, as frozen values. Every table is a function of these."""
