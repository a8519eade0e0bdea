"""The use cases that need ground truth: train, evaluate, label, report and compare."""
