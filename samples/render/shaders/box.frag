#version 450
layout(location = 0) out vec4 pixel;

void main() { pixel = vec4(0, 1, 0, 1); }
