"""Values with no device behind them: dtypes and layouts."""
