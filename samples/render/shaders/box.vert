#version 450
// Five corners, as a strip of lines, for each row of the detector's output.
layout(location = 0) in vec4 box;

void main() {
  int corner = gl_VertexIndex;
  vec2 at = vec2(corner == 1 || corner == 2 ? box.z : box.x, corner == 2 || corner == 3 ? box.w : box.y);
  gl_Position = vec4(at * 2 - 1, 0, 1);
}
