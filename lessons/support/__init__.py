"""What runs, draws and publishes the chapters. A student need not read any of it."""
