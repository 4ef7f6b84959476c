"""The feature map: its random basis, how that is drawn, and its bandwidth."""
