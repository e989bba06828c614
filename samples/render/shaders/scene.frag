#version 450
// Three drawn faces that drift about.
layout(push_constant) uniform Scene { float frame; };
layout(location = 0) out vec4 pixel;

// Mirrored ellipses, back to front: a centre and two radii, then a colour and the edge's softness.
const vec4 parts[] = {
    {0, -0.25, 0.9, 1},        {0.2, 0.13, 0.08, 0.05},  // hair
    {0, 0.05, 0.75, 1},        {0.87, 0.66, 0.54, 0.08}, // skin
    {0.32, -0.15, 0.3, 0.22},  {0.68, 0.47, 0.4, 1},     // shade round the eyes
    {0.32, -0.33, 0.22, 0.05}, {0.25, 0.16, 0.1, 0.5},   // brows
    {0.32, -0.14, 0.16, 0.08}, {0.9, 0.88, 0.85, 0.3},   // eyes
    {0.32, -0.14, 0.08, 0.08}, {0.1, 0.07, 0.05, 0.3},   // pupils
    {0, 0.25, 0.2, 0.09},      {0.55, 0.35, 0.28, 1},    // nose
    {0, 0.54, 0.3, 0.1},       {0.62, 0.25, 0.25, 0.5}}; // mouth

void main() {
  // Each face keeps to a third of the picture. The last one also leaves it now and then.
  float face = floor(gl_FragCoord.x / 214);
  vec2 centre = vec2(107 + 214 * face + 20 * sin(frame * 0.11 + face),
                     240 + (face == 2 ? 420 : 100) * sin(frame * (0.04 + 0.05 * face)));
  vec2 at = (gl_FragCoord.xy - centre) / (68 + 10 * face);
  vec3 colour = vec3(0.45, 0.6, 0.7);
  for (int i = 0; i < parts.length(); i += 2) {
    float inside = 1 - length((vec2(abs(at.x), at.y) - parts[i].xy) / parts[i].zw);
    colour = mix(colour, parts[i + 1].rgb, clamp(inside / parts[i + 1].a, 0, 1));
  }
  pixel = vec4(colour, 1);
}
