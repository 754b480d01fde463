"""Cloud and its shadow from blue, green, red and NIR, and the ground that was seen clear."""
