"""The kinds of covariance that standard errors can come from."""
