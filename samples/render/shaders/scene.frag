#version 450
// Three drawn faces that drift about.
layout(push_constant) uniform Scene { int frame, look; };
const int kNoisy = 1, kMotion = 2;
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

// Each face keeps to a third of the picture. The last one also leaves it now and then.
vec2 findCentre(float face, int time) {
  return vec2(107 + 214 * face + 20 * sin(time * 0.11 + face),
              240 + (face == 2 ? 420 : 100) * sin(time * (0.04 + 0.05 * face)));
}

// From -0.5 to 0.5, and new in each frame, as a path tracer's noise is.
float noise() {
  uint bits = (uint(frame) * 480 + uint(gl_FragCoord.y)) * 640 + uint(gl_FragCoord.x);
  for (int round = 0; round < 3; ++round)
    bits = (bits ^ bits >> 15) * 2654435761u;
  return float(bits >> 8) / (1 << 24) - 0.5;
}

void main() {
  float face = floor(gl_FragCoord.x / 214);
  vec2 centre = findCentre(face, frame), at = (gl_FragCoord.xy - centre) / (68 + 10 * face);
  vec3 colour = vec3(0.45, 0.6, 0.7);
  for (int i = 0; i < parts.length(); i += 2) {
    float inside = 1 - length((vec2(abs(at.x), at.y) - parts[i].xy) / parts[i].zw);
    colour = mix(colour, parts[i + 1].rgb, clamp(inside / parts[i + 1].a, 0, 1));
  }
  pixel = vec4(look == kNoisy ? colour + 0.4 * noise() : colour, 1);
  if (look == kMotion)
    pixel.xy = length(at) < 1.3 ? findCentre(face, frame - 1) - centre : vec2(0);
}
