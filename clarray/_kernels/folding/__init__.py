"""Work along lines: reductions, scans and softmax."""
