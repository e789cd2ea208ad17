"""What a panorama works out from small copies of its frames."""
