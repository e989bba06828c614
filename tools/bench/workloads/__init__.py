"""Times the front ends beside the systems that they stand in for."""
