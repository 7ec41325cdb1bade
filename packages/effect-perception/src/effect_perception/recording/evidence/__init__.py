"""What one pass over a recording keeps: masks, point tracks, hands, depth and camera motion."""
