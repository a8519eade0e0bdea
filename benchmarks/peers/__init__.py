"""Other stream processors doing the monitor's job."""
