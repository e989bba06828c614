#include "compiler/Import/Onnx/NodeOrder.h"

#include "compiler/Support/Error.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

namespace modelc::onnx_import {

std::set<std::string_view> getNeededNames(const onnx::NodeProto &node) {
  std::set<std::string_view> names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    const onnx::GraphProto &graph = attribute.g();
    std::set<std::string_view> captured;
    for (const onnx::ValueInfoProto &output : graph.output())
      captured.insert(output.name());
    for (const onnx::NodeProto &inner : graph.node())
      captured.merge(getNeededNames(inner));
    for (const onnx::NodeProto &inner : graph.node())
      for (const std::string &name : inner.output())
        captured.erase(name);
    for (const onnx::ValueInfoProto &input : graph.input())
      captured.erase(input.name());
    for (const onnx::TensorProto &initializer : graph.initializer())
      captured.erase(initializer.name());
    names.merge(captured);
  }
  return names;
}

std::vector<const onnx::NodeProto *>
orderNodes(const google::protobuf::RepeatedPtrField<onnx::NodeProto> &nodes,
           const std::vector<std::string> &outputs) {
  std::unordered_map<std::string_view, int> producers;
  for (int i = 0; i < nodes.size(); ++i)
    for (const std::string &name : nodes[i].output())
      if (!name.empty() && !producers.emplace(name, i).second)
        refuse("two nodes define '{0}'", name);

  std::vector<bool> needed(nodes.size());
  std::vector<int> waitingFor(nodes.size()), unvisited;
  std::vector<std::vector<int>> users(nodes.size());
  auto need = [&](std::string_view name, int user) {
    auto producer = producers.find(name);
    if (producer == producers.end())
      return;
    if (!needed[producer->second])
      unvisited.push_back(producer->second);
    needed[producer->second] = true;
    if (user >= 0) {
      users[producer->second].push_back(user);
      ++waitingFor[user];
    }
  };
  for (const std::string &name : outputs)
    need(name, -1);
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  while (!unvisited.empty()) {
    int node = unvisited.back();
    unvisited.pop_back();
    for (std::string_view name : getNeededNames(nodes[node]))
      need(name, node);
    if (waitingFor[node] == 0)
      ready.push(node);
  }

  std::vector<const onnx::NodeProto *> order;
  while (!ready.empty()) {
    int node = ready.top();
    ready.pop();
    order.push_back(&nodes[node]);
    for (int user : users[node])
      if (--waitingFor[user] == 0)
        ready.push(user);
  }
  if (auto stuck = std::ranges::find_if(waitingFor, std::identity()); stuck != waitingFor.end())
    refuse("the graph has a cycle, which '{0}' depends on",
           nodes[static_cast<int>(stuck - waitingFor.begin())].output(0));
  return order;
}

} // namespace modelc::onnx_import
