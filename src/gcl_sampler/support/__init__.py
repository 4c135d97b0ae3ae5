"""What every package needs: errors, safe files, tolerant tables and the console."""
