"""What a user accepts: accuracy profiles and waivers."""
