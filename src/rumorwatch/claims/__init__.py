"""What posts claim, and which cascades tell the same story."""
