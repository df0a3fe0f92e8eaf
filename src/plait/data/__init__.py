"""Files and frames become tables; tables are split."""
