#include "Harness.h"

#include "Spy.h"
#include "host/Errors.h"

#include <cstdlib>
#include <fstream>
#include <random>

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace modelc::test {

namespace {

modelc_status open(const File &file, host::Owned<modelc_bundle> &bundle) {
  modelc_bundle_options options{.struct_size = sizeof(options), .name = "test.mcb"};
  modelc_bundle *opened = nullptr;
  modelc_status status = modelc_bundle_open_memory(file.data(), file.size(), &options, &opened);
  EXPECT_EQ(opened != nullptr, status == MODELC_OK);
  bundle.reset(opened);
  return status;
}

/// Null removes the variable.
void setVariable(const char *name, const char *value) {
#ifdef _WIN32
  _putenv_s(name, value ? value : "");
#else
  value ? setenv(name, value, 1) : unsetenv(name);
#endif
}

/// Leaves by exit(), so that the driver's exit handlers run. The alarm ends a process that hangs.
[[noreturn]] void runAndExit(const std::function<void()> &body) {
#ifndef _WIN32
  alarm(60);
#endif
  body();
  const testing::TestResult &result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int part = 0; part < result.total_part_count(); ++part)
    std::cerr << result.GetTestPartResult(part);
  std::exit(result.Failed());
}

} // namespace

void inNewProcess(const std::function<void()> &body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
#ifndef _WIN32
  // GoogleTest would not search PATH for the program.
  std::vector<std::string> arguments = testing::internal::GetArgvs();
  arguments[0] = std::filesystem::read_symlink("/proc/self/exe");
  testing::internal::SetInjectableArgvs(arguments);
#endif
  EXPECT_EXIT(runAndExit(body), testing::ExitedWithCode(0), "");
}

#ifndef _WIN32
void inForkedChild(const std::function<void()> &body) {
  pid_t child = fork();
  if (child == 0)
    runAndExit(body);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

testing::AssertionResult contains(const std::string &text, const std::string &part) {
  if (text.find(part) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << part << "\" is not in:\n" << text;
}

testing::AssertionResult failedWith(modelc_status status, modelc_status expected,
                                    const std::string &part) {
  if (status != expected)
    return testing::AssertionFailure() << "the status is " << status << ", not " << expected
                                       << "; the last error is: " << modelc_last_error();
  return contains(modelc_last_error(), part);
}

modelc_status verify(const File &file) {
  host::Owned<modelc_bundle> bundle;
  return open(file, bundle);
}

TestBundle::TestBundle(const BundleBuilder &builder) : file(builder.finish()) {
  host::check(open(file, bundle));
}

host::Owned<modelc_device> openFreshDevice() {
  modelc_device_options options{.struct_size = sizeof(options),
                                .get_instance_proc_addr =
                                    reinterpret_cast<void (*)()>(Spy::systemLoader())};
  modelc_device *device = nullptr;
  host::check(modelc_device_create(&options, &device));
  return host::Owned<modelc_device>(device);
}

TestSession::TestSession(const BundleBuilder &builder)
    : file(builder.finish()), device(openFreshDevice()) {
  host::check(open(file, bundle));
  modelc_model *newModel = nullptr;
  host::check(modelc_model_create(device.get(), bundle.get(), nullptr, &newModel));
  model.reset(newModel);
  modelc_session *newSession = nullptr;
  host::check(modelc_session_create(newModel, nullptr, &newSession));
  session.reset(newSession);
}

modelc_status TestSession::tryRun(const std::vector<host::Tensor> &inputs) {
  std::vector<modelc_tensor> views = host::viewsOf(inputs);
  modelc_status status = modelc_session_run(session.get(), views.data(), views.size(), &outputs);
  EXPECT_EQ(outputs != nullptr, status == MODELC_OK);
  return status;
}

ScopedVariable::ScopedVariable(const char *name, const char *value) : name(name) {
  if (const char *old = std::getenv(name))
    previous = old;
  setVariable(name, value);
}

ScopedVariable::~ScopedVariable() { setVariable(name, previous ? previous->c_str() : nullptr); }

TemporaryFolder::TemporaryFolder() {
  std::random_device random;
  do
    folder = std::filesystem::temp_directory_path() / ("modelc-" + std::to_string(random()));
  while (!std::filesystem::create_directory(folder));
}

TemporaryFolder::~TemporaryFolder() { std::filesystem::remove_all(folder); }

std::string TemporaryFolder::write(const std::string &name, const File &contents) const {
  std::ofstream(path(name), std::ios::binary)
      .write(reinterpret_cast<const char *>(contents.data()),
             static_cast<std::streamsize>(contents.size()));
  return path(name);
}

// The layer reports on standard output. So does GoogleTest, whose reports this passes on.
void ValidatedTest::SetUp() { testing::internal::CaptureStdout(); }

void ValidatedTest::TearDown() {
  std::string output = testing::internal::GetCapturedStdout();
  EXPECT_TRUE(output.empty()) << output;
}

} // namespace modelc::test
