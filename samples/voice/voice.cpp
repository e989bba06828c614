// Finds speech in a stream with Silero VAD. The model's recurrent state stays on the device.
//
//   modelc compile silero_vad.onnx -o vad.mcb ...      docs/guide/embedding.md has the flags
//   arecord -q -t raw -f S16_LE -r 16000 | voice vad.mcb
//
// It reads 16-bit mono samples at 16 kHz from standard input, and prints where speech starts and
// ends. With --probabilities it prints the model's answer for each chunk instead.

#include <modelc/modelc.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

namespace {

constexpr double kSampleRate = 16000;
constexpr int64_t kChunk = 512;
/// The model also sees this much of the previous chunk.
constexpr int64_t kContext = 64;
/// The gap between the two keeps the answer from flickering.
constexpr float kStartAbove = 0.5F;
constexpr float kEndBelow = 0.35F;

using Window = std::array<float, kContext + kChunk>;

bool readChunk(Window &window) {
  std::array<int16_t, kChunk> samples{};
  if (std::fread(samples.data(), sizeof(int16_t), samples.size(), stdin) != samples.size())
    return false;
  std::copy(window.end() - kContext, window.end(), window.begin());
  std::transform(samples.begin(), samples.end(), window.begin() + kContext,
                 [](int16_t sample) { return static_cast<float>(sample) / 32768; });
  return true;
}

int fail(const char *message = modelc_last_error()) {
  std::fprintf(stderr, "error: %s\n", message);
  return 1;
}

int listen(modelc::Session &session, bool printProbabilities) {
  const int64_t shape[] = {1, kContext + kChunk};
  Window window{};
  bool speaking = false;
  double seconds = 0;
  for (; readChunk(window); seconds += kChunk / kSampleRate) {
    auto outputs = session.run({modelc::tensor("input", window.data(), shape)});
    if (!outputs)
      return fail();
    if (outputs->empty() || modelc::elements<float>((*outputs)[0]).size() != 1)
      return fail("the model must give one float32 probability");
    float probability = modelc::elements<float>((*outputs)[0])[0];
    if (printProbabilities) {
      std::printf("%.9g\n", probability);
    } else if (speaking ? probability < kEndBelow : probability > kStartAbove) {
      speaking = !speaking;
      std::printf("%.3f s: speech %s\n", seconds, speaking ? "starts" : "ends");
    }
    std::fflush(stdout);
  }
  if (speaking)
    std::printf("%.3f s: speech ends\n", seconds);
  return 0;
}

} // namespace

int main(int argc, char **argv) {
  bool printProbabilities = argc == 3 && argv[2] == std::string_view("--probabilities");
  if (argc != 2 && !printProbabilities) {
    std::fprintf(stderr, "usage: %s VAD.mcb [--probabilities] < SAMPLES\n", argv[0]);
    return 2;
  }
#ifdef _WIN32
  _setmode(_fileno(stdin), _O_BINARY);
#endif
  auto bundle = modelc::Bundle::openFile(argv[1]);
  if (!bundle)
    return fail();
  auto device = modelc::Device::create();
  if (!device)
    return fail();
  auto model = modelc::Model::create(*device, *bundle);
  if (!model)
    return fail();
  auto session = modelc::Session::create(*model);
  if (!session)
    return fail();
  return listen(*session, printProbabilities);
}
