// Uses all of modelc.hpp, on a model whose state `sum` adds up `x` and whose output is its
// negative.
#include <modelc/modelc.hpp>

#include <array>
#include <cstdio>
#include <cstring>
#include <vector>

#define EXPECT(condition)                                                                          \
  if (!(condition))                                                                                \
  return std::printf("line %d: %s\n%s\n", __LINE__, #condition, modelc_last_error()), 1

static_assert(modelc::detail::typeOf<int8_t>() == MODELC_TYPE_INT8);
static_assert(modelc::detail::typeOf<int32_t>() == MODELC_TYPE_INT32);
static_assert(modelc::detail::typeOf<long long>() == MODELC_TYPE_INT64);
static_assert(modelc::detail::typeOf<uint16_t>() == MODELC_TYPE_UINT16);
static_assert(modelc::detail::typeOf<bool>() == MODELC_TYPE_BOOL);
static_assert(!std::is_copy_constructible_v<modelc::Session>);

int main(int, char **argv) {
  auto missing = modelc::Bundle::openFile("missing.mcb");
  EXPECT(!missing && missing.code() == MODELC_IO_ERROR && !missing->get());
  EXPECT(modelc::Bundle::openDescriptor(-1, 0, 64).code() != MODELC_OK);

  auto file = modelc::Bundle::openFile(argv[1]);
  EXPECT(file);
  auto bundle = modelc::Bundle::openMemory(file->info().data, file->info().size, {0, "the copy"});
  EXPECT(bundle && std::strcmp(bundle->input(0)->name, "x") == 0 && !bundle->input(1));
  EXPECT(bundle->output(0) && bundle->state(0) && !bundle->symbol(0));

  modelc::Session session;
  {
    auto device = modelc::Device::create();
    EXPECT(device && device->info().name);
    EXPECT(modelc::Model::create(*device, *missing).code() == MODELC_INVALID_ARGUMENT);
    auto model = modelc::Model::create(*device, *bundle);
    EXPECT(model && std::strcmp(model->info().target, "portable") == 0);
    session = *modelc::Session::create(*model);
  }

  const std::array<float, 3> x = {1, 2, 3};
  const std::vector<int64_t> shape = {3};
  const std::vector<modelc_tensor> inputs = {modelc::tensor("x", x.data(), shape)};
  auto outputs = session.run(inputs);
  EXPECT(outputs && outputs->size() == 1 && modelc::elements<float>((*outputs)[0])[2] == -3);
  EXPECT(modelc::elements<int32_t>((*outputs)[0]).empty());

  EXPECT(session.start({inputs[0]}));
  outputs = session.wait();
  EXPECT(outputs && modelc::elements<float>((*outputs)[0])[2] == -6);
  EXPECT(modelc::elements<float>(*session.readState("sum"))[1] == 4);
  EXPECT(session.writeState(modelc::tensor("sum", x.data(), shape)));
  EXPECT(modelc::elements<float>(*session.readState("sum"))[1] == 2);
  EXPECT(session.resetState());
  EXPECT(modelc::elements<float>(*session.readState("sum"))[1] == 0);
  EXPECT(!session.stateLength("none") && !session.truncateState("none", 0));

  outputs = session.run({modelc::tensor("wrong", x.data(), shape)});
  EXPECT(outputs.code() == MODELC_INVALID_ARGUMENT && outputs->empty());
  return 0;
}
