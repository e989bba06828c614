#include "Harness.h"
#include "host/Commands/Commands.h"
#include "host/Files/Npy.h"
#include "host/Timing.h"

#include <iostream>
#include <numeric>

namespace modelc::test {

namespace {

using Words = std::vector<std::string>;

class Commands : public testing::Test {
protected:
  /// Returns the exit status, and keeps what was printed.
  int call(const Words &words) {
    std::vector<const char *> argv = {"tool"};
    for (const std::string &word : words)
      argv.push_back(word.c_str());
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    int status =
        host::runProgram({"tool", "A tool.", commands}, static_cast<int>(argv.size()), argv.data());
    errors = testing::internal::GetCapturedStderr();
    output = testing::internal::GetCapturedStdout();
    return status;
  }

  testing::AssertionResult exits(int expected, const Words &words, const std::string &part) {
    if (int status = call(words); status != expected)
      return testing::AssertionFailure() << "the exit status is " << status << ": " << errors;
    return contains(expected == 0 ? output : errors, part);
  }

  std::string input(const std::string &name, const Floats &values) {
    host::writeNpy(folder.path(name + ".npy"), tensorOf(name, values).view());
    return "--input=" + name + "=" + folder.path(name + ".npy");
  }

  std::vector<host::Command> commands = host::runtimeCommands();
  TemporaryFolder folder;
  std::string bundle = folder.write("sum.mcb", sumModel().finish());
  std::string output;
  std::string errors;
};

TEST_F(Commands, ParseEveryFormOfOption) {
  commands = {
      {.name = "echo",
       .operand = "WORD",
       .options = {{.name = "--output", .shortName = "-o", .value = "FILE", .required = true},
                   {.name = "--tag", .value = "T", .repeats = true},
                   {.name = "--secret", .hidden = true}},
       .run = [](const host::Arguments &arguments) {
         std::cout << arguments.operand << " " << *arguments.value("--output") << " "
                   << arguments.has("--secret");
         for (const std::string &tag : arguments.values("--tag"))
           std::cout << " " << tag;
         return 0;
       }}};
  EXPECT_TRUE(exits(0, {"echo", "--tag", "a=1", "w", "-o", "f", "--tag=b=2"}, "w f 0 a=1 b=2"));
  EXPECT_TRUE(exits(0, {"echo", "--output=f", "--secret", "--", "-h"}, "-h f 1"));
  EXPECT_TRUE(exits(0, {"echo", "--help"}, "usage: tool echo WORD -o FILE"));
  EXPECT_FALSE(contains(output, "secret"));
  EXPECT_TRUE(exits(2, {"echo", "w"}, "-o FILE is missing"));
  EXPECT_TRUE(exits(2, {"echo", "-o", "f"}, "WORD is missing"));
  EXPECT_TRUE(exits(2, {"echo", "w", "-o"}, "-o needs a value"));
  EXPECT_TRUE(exits(2, {"echo", "w", "-o", "--secret"}, "-o needs a value"));
  EXPECT_TRUE(exits(2, {"echo", "w", "-o", "f", "-o", "g"}, "more than once"));
  EXPECT_TRUE(exits(2, {"echo", "w", "--secret=1"}, "takes no value"));
  EXPECT_TRUE(exits(2, {"echo", "w", "--loud"}, "unknown option '--loud'"));
  EXPECT_TRUE(exits(2, {"echo", "w", "v"}, "unexpected argument 'v'"));
  EXPECT_TRUE(exits(2, {"shout"}, "unknown command 'shout'"));
  EXPECT_TRUE(exits(2, {}, "usage: tool COMMAND"));
  EXPECT_TRUE(exits(0, {"--version"}, modelc_version()));
}

TEST_F(Commands, RunPrintsOrWritesOutputs) {
  Words words = {"run", bundle, input("x", {1, 2, 3}), input("y", {1, 1, 0})};
  EXPECT_TRUE(exits(0, words, "sum: float32 [3], min 3, max 203, mean 102.667\n  102 203 3\n"));
  words.push_back("--output-dir=" + folder.path("new/folder"));
  ASSERT_EQ(call(words), 0) << errors;
  EXPECT_EQ(valuesOf<float>(host::readNpy(folder.path("new/folder/sum.npy")).view()),
            (Floats{102, 203, 3}));
  words.back() = "--output-dir=" + bundle;
  EXPECT_TRUE(exits(1, words, "cannot create the folder"));
}

TEST_F(Commands, RunRefusesBadInputs) {
  EXPECT_TRUE(exits(1, {"run", bundle, input("z", {1})}, "its inputs are 'x', 'y'"));
  EXPECT_TRUE(
      exits(1, {"run", bundle, "--input", "x=" + folder.path("no.npy")}, "no.npy: cannot read"));
  EXPECT_TRUE(exits(2, {"run", bundle, "--input", "x"}, "--input takes NAME=FILE"));
}

TEST_F(Commands, AllRefuseADamagedBundle) {
  File file = sumModel().finish();
  file.back() ^= 1;
  for (const char *command : {"run", "bench", "inspect"})
    EXPECT_TRUE(
        exits(1, {command, folder.write("bad.mcb", file)}, "bad.mcb: the bundle is damaged"));
}

TEST_F(Commands, OnlyInspectWorksWithoutADevice) {
  ScopedVariable drivers("VK_DRIVER_FILES", folder.path("absent.json").c_str());
  inNewProcess([&] {
    for (const Words &words : {Words{"run", bundle}, Words{"bench", bundle}, Words{"devices"}})
      EXPECT_TRUE(exits(1, words, "no Vulkan device was found"));
    EXPECT_EQ(call({"inspect", bundle}), 0);
    // No destructor runs in this process.
    std::filesystem::remove_all(folder.path(""));
  });
  ASSERT_EQ(call({"inspect", bundle}), 0);
  for (const char *part :
       {"sum  float32  [n]", "n=0..64", "compiler version: 1.2.3", "target: portable",
        "dispatches: 2", "activation memory: 0.00 MB (256 bytes)", "map 4   node_1"})
    EXPECT_TRUE(contains(output, part));
}

TEST_F(Commands, InspectShowsTheSubgroupSizesOfKernels) {
  BundleBuilder m = sumModel();
  m.setSubgroupSizes({16, 32});
  std::string path = folder.write("sizes.mcb", m.finish());
  EXPECT_TRUE(exits(0, {"inspect", path}, "subgroup_size=16, subgroup_size=32"));
  EXPECT_TRUE(contains(output, "kernels that need subgroups of 32: 1"));
  EXPECT_TRUE(exits(0, {"inspect", path, "--json"}, R"("subgroup_size":16)"));
}

TEST_F(Commands, BenchGeneratesMissingInputs) {
  auto bench = [&](const Words &extra) {
    Words words = {"bench", bundle, "--runs=3", "--warmup=0"};
    words.insert(words.end(), extra.begin(), extra.end());
    return words;
  };
  EXPECT_TRUE(exits(0, bench({}), "input x: float32 [64], generated"));
  EXPECT_TRUE(contains(output, "runs: 3\nlatency: p50 "));
  EXPECT_TRUE(contains(output, "\nhost time per run: p50 "));
  EXPECT_TRUE(exits(0, bench({"--dim", "n=7"}), "input y: float32 [7], generated"));
  EXPECT_TRUE(exits(0, bench({input("x", {1, 2})}), "input y: float32 [2], generated"));
  EXPECT_TRUE(exits(0, bench({"--profile"}), "node_1  map 4"));
  for (const char *line : {"\ncopy in: ", "(host: 512 bytes in ", "\ncompute: ", "\ncopy out: "})
    EXPECT_TRUE(contains(output, line));
  EXPECT_TRUE(exits(1, bench({"--dim", "n=65"}), "compile with --dim n=0..65"));
  EXPECT_TRUE(exits(1, bench({"--dim", "m=1"}), "its sizes are n"));
  EXPECT_TRUE(exits(1, bench({"--dim", "n=7", input("x", {1})}), "input 'x' has n=1"));
  EXPECT_TRUE(exits(2, bench({"--dim", "n=1..4"}), "takes one size"));
  EXPECT_TRUE(exits(2, {"bench", bundle, "--runs", "0"}, "at least 1"));
}

TEST_F(Commands, DevicesListsOrProfiles) {
  EXPECT_TRUE(exits(0, {"devices"}, "(default)"));
  EXPECT_TRUE(exits(0, {"devices", "--profile", "--device", "0"}, R"({"version":1,"name":")"));
}

TEST(Timing, PercentilesAreNearestRanks) {
  std::vector<double> samples(10);
  std::iota(samples.rbegin(), samples.rend(), 1);
  EXPECT_EQ(host::percentile(samples, 0), 1);
  EXPECT_EQ(host::percentile(samples, 50), 5);
  EXPECT_EQ(host::percentile(samples, 99), 10);
}

} // namespace

} // namespace modelc::test
