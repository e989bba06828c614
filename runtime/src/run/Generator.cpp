#include "run/Generator.h"

#include "Generation.h"
#include "run/Runner.h"

#include <array>
#include <cfloat>

namespace modelc::runtime {

namespace {

namespace names = format::generation;

/// Steps after the end token are wasted, and a reader waits for all of a submission's tokens.
constexpr double kSecondsAtOnce = 0.03;
constexpr uint32_t kMostStepsAtOnce = 16;

Status runEntry(Runner &runner, const char *name, std::span<const modelc_tensor> inputs,
                uint32_t steps, const modelc_tensor *&outputs) {
  const char *selected = runner.session().entry->name;
  MODELC_TRY(runner.selectEntry(name));
  Status status = runner.start(inputs, {.steps = steps});
  if (status == MODELC_OK)
    status = runner.wait(UINT64_MAX, outputs);
  MODELC_TRY(runner.selectEntry(selected));
  return status;
}

} // namespace

Status Generator::checkRequest(const Bundle &bundle, std::span<const int32_t> ids) {
  const schema::Bundle &schedule = bundle.schedule();
  if (!schedule.generation())
    return fail(MODELC_INVALID_ARGUMENT,
                "%s cannot generate tokens\n  note: compile the folder that the model was exported "
                "to, not a file in it",
                bundle.name());
  const Entry *decoder = nullptr;
  MODELC_TRY(bundle.findEntry(names::kDecode, decoder));
  chunk = context = 0;
  for (const schema::Growth *growth : decoder->growths)
    if (format::grows(schedule, *growth))
      context = bundle.symbols()[growth->symbol()].max;
  if (decoder->inputs.size() != 0 && decoder->inputInfos[0].rank == 1) {
    const schema::Expression &count =
        *schedule.expressions()->Get(decoder->inputs[0]->shape()->Get(0));
    chunk = count.op() == schema::Operator::Symbol ? bundle.symbols()[count.value()].max : 1;
  }
  if (chunk == 0 || decoder->outputs.size() != 1 || decoder->outputInfos[0].rank != 1 ||
      decoder->outputInfos[0].type != MODELC_TYPE_INT32 || decoder->outputInfos[0].shape[0] != 1)
    return fail(MODELC_INVALID_BUNDLE, "%s: the bundle is invalid: its decoder gives no token",
                bundle.name());

  if (ids.empty() || std::ranges::min(ids) < 0)
    return fail(MODELC_INVALID_ARGUMENT, "the prompt is empty, or has a negative token id");
  if (ids.size() > context)
    return fail(MODELC_INVALID_ARGUMENT,
                "the prompt has %zu tokens, but %s was compiled for a context of %zu"
                "\n  note: compile with a larger --context",
                ids.size(), bundle.name(), context);
  if (!(options.temperature >= 0 && options.temperature <= FLT_MAX) ||
      !(options.top_p >= 0 && options.top_p <= 1))
    return fail(MODELC_INVALID_ARGUMENT,
                "the temperature must be finite and not negative, and top_p from 0 to 1");
  if (options.input_count != 0 && bundle.entries().size() == 1)
    return fail(MODELC_INVALID_ARGUMENT, "%s has no encoder, so it takes no inputs", bundle.name());
  return MODELC_OK;
}

Status Generator::start(Runner &runner, std::span<const int32_t> ids,
                        const modelc_generate_options &given) {
  MODELC_TRY(runner.checkCanSubmit());
  Session &session = runner.session();
  turn = 0;
  options = given;
  MODELC_TRY(checkRequest(session.model().bundle(), ids));
  MODELC_TRY(prompt.grow(ids.size()));
  std::ranges::copy(ids, prompt.begin());
  promptLength = ids.size();
  position = 0;
  tokensLeft = options.max_tokens == 0 ? SIZE_MAX : options.max_tokens;
  session.states.reset();
  const modelc_tensor *outputs = nullptr;
  if (session.model().bundle().entries().size() > 1)
    MODELC_TRY(runEntry(runner, names::kEncode, {given.inputs, given.input_count}, 0, outputs));
  turn = session.startTurn();
  return MODELC_OK;
}

Status Generator::decode(Runner &runner, std::span<const int32_t> ids, uint32_t steps,
                         const int32_t *&chosen) const {
  bool samples = options.temperature != 0 && position + ids.size() >= promptLength;
  const std::array<int64_t, 5> lengths = {static_cast<int64_t>(ids.size()), samples,
                                          samples && options.top_k != 0,
                                          samples && options.top_p != 0 && options.top_p != 1, 2};
  auto topK = static_cast<int32_t>(std::min<uint32_t>(options.top_k, INT32_MAX));
  const std::array<modelc_tensor, 5> inputs = {
      {{names::kTokens, MODELC_TYPE_INT32, 1, lengths.data(), ids.data()},
       {names::kTemperature, MODELC_TYPE_FLOAT32, 1, &lengths[1], &options.temperature},
       {names::kTopK, MODELC_TYPE_INT32, 1, &lengths[2], &topK},
       {names::kTopP, MODELC_TYPE_FLOAT32, 1, &lengths[3], &options.top_p},
       {names::kSeed, MODELC_TYPE_UINT32, 1, &lengths[4], &options.seed}}};
  const modelc_tensor *outputs = nullptr;
  MODELC_TRY(runEntry(runner, names::kDecode, inputs, steps, outputs));
  chosen = static_cast<const int32_t *>(outputs->data);
  return MODELC_OK;
}

Status Generator::next(Runner &runner, modelc_tokens &tokens) {
  Session &session = runner.session();
  const Bundle &bundle = session.model().bundle();
  tokens = {.is_last = 1};
  if (turn == 0 || turn != session.currentTurn())
    return fail(MODELC_INVALID_ARGUMENT,
                "there is no generation to go on with: it has failed, has not begun, or the "
                "session has been used for something else");
  if (tokensLeft == 0)
    return MODELC_OK;
  if (position == context)
    return fail(MODELC_CHECK_FAILED,
                "the context of %s, %zu tokens, is full\n  note: compile with a larger --context",
                bundle.name(), context);

  static constexpr int32_t kChosen = names::kChosenToken;
  bool isPrompt = position < promptLength;
  std::span ids = isPrompt ? std::span<const int32_t>(&prompt[position],
                                                      std::min(chunk, promptLength - position))
                           : std::span(&kChosen, 1);
  auto steps = static_cast<uint32_t>(
      isPrompt ? 1 : std::min({size_t{stepsAtOnce}, tokensLeft, context - position}));
  const int32_t *chosen = nullptr;
  double start = monotonicSeconds();
  turn = 0;
  MODELC_TRY(decode(runner, ids, steps, chosen));
  turn = session.currentTurn();
  position += ids.size() * steps;
  if (!isPrompt)
    stepsAtOnce = static_cast<uint32_t>(std::clamp<double>(
        kSecondsAtOnce * steps / (monotonicSeconds() - start + 1e-9), 1, kMostStepsAtOnce));

  const auto &ends = *bundle.schedule().generation()->end_tokens();
  size_t count = 0;
  while (position >= promptLength && count < steps && tokensLeft != 0) {
    if (std::find(ends.begin(), ends.end(), chosen[count]) != ends.end()) {
      tokensLeft = 0;
    } else {
      ++count;
      --tokensLeft;
    }
  }
  tokens = {chosen, count, count == 0 && tokensLeft == 0};
  return MODELC_OK;
}

} // namespace modelc::runtime
