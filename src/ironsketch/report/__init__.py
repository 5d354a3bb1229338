"""What the offline pages share: layout and charts."""
