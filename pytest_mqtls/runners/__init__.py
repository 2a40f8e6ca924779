"""One runner for each kind of workload. A runner turns a workload into trials."""
