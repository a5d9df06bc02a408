"""What happens once in a run: settings, the plan, placing workers and recording results."""
