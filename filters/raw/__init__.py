"""What develops a raw file. No menu lists these, since the source settings steer them."""
