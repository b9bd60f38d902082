"""`python -m clarray report`: what the owner of a device can find out for us."""
