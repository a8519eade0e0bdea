"""Alerts from the verdict topic: detection, rules, storage and webhook delivery.

Only `app`, `credentials`, `dispatcher`, `processor` and `webhook` need the `alerts` extra.
"""
