"""Root, Jacobian, long-run covariance, limit, forecast and ordering."""
