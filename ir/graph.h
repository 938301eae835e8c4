#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnx_opt/ir/node.h"

namespace onnx_opt {

// What a file said about a graph that does not belong to any one value or node.
struct GraphRecord {
  // A serialized ValueInfoProto and its place in a list.
  struct Info {
    int position;
    std::string bytes;
  };
  // Entries of value_info for names that are undefined, or that are described elsewhere too.
  std::vector<Info> stray_infos;
  // Outputs that are described in another way than their value is.
  std::vector<Info> output_infos;
  // The names that quantization annotations mention.
  std::vector<std::string> annotated_names;
};

// An ordered list of nodes with inputs, initializers and outputs. It owns all of them until it is
// destroyed, so pointers stay valid across edits. Every edit of a node takes constant time.
class Graph : public Annotated {
 public:
  // Stays valid across edits. It skips removed nodes, and reaches those inserted ahead of it.
  class Iterator {
   public:
    explicit Iterator(Node* node) : node_(node) {}
    Node* operator*() const { return node_; }
    Iterator& operator++();
    bool operator==(const Iterator&) const = default;

   private:
    Node* node_;
  };

  explicit Graph(std::string name = "");
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  // The node whose attribute this graph is, and that node's graph; null for a main graph.
  Node* parent() const { return parent_; }
  Graph* outer() const { return parent_ ? parent_->graph() : nullptr; }

  std::span<Value* const> inputs() const { return inputs_; }
  Value* AddInput(std::string name, Type type = {});
  // Lists an initializer as an input too.
  void AddInput(Value* initializer);
  // Those that are no initializers must have no uses.
  void RemoveInputs(const std::function<bool(const Value&)>& should_remove);

  std::span<Value* const> outputs() const { return outputs_; }
  void AddOutput(Value* value);
  void SetOutput(int index, Value* value);
  void RemoveOutput(int index);

  // A snapshot, dense and sparse ones together.
  std::vector<Value*> initializers() const;
  Value* AddInitializer(std::string name, Tensor tensor);
  Value* AddInitializer(std::string name, SparseTensor tensor);
  // Gives a value of this graph that has no producer, such as an input, this data.
  void SetInitializer(Value* value, Tensor tensor);
  void SetInitializer(Value* value, SparseTensor tensor);
  void RemoveInitializer(Value* value);

  // A value that is defined elsewhere and known only by name, as in training graphs.
  Value* AddFreeValue(std::string name) {
    return free_values_.emplace_back(NewValue(std::move(name)));
  }
  std::span<Value* const> free_values() const { return free_values_; }
  // A value that this graph defines, or null. Takes linear time.
  Value* FindValue(std::string_view name) const;

  Iterator begin() const { return Iterator(first_); }
  Iterator end() const { return Iterator(nullptr); }
  Node* first() const { return first_; }
  Node* last() const { return last_; }
  int64_t num_nodes() const { return num_nodes_; }

  // Makes a node with unnamed outputs in front of `position`; null stands for the end.
  Node* Insert(Node* position, OpId op, std::span<Value* const> inputs,
               std::vector<Attribute> attributes = {}, int num_outputs = 1);
  Node* Append(OpId op, const std::vector<Value*>& inputs, std::vector<Attribute> attributes = {},
               int num_outputs = 1) {
    return Insert(nullptr, op, inputs, std::move(attributes), num_outputs);
  }
  // Moves a node of this graph in front of `position`; null stands for the end.
  void Move(Node* node, Node* position);
  // Fails, changing nothing, while one of the node's outputs is used.
  absl::Status Remove(Node* node);

  GraphRecord& record() { return record_; }
  const GraphRecord& record() const { return record_; }

 private:
  friend class Node;

  Value* NewValue(std::string name);
  void ListInitializer(Value* value);
  void Link(Node* node, Node* position);
  void Unlink(Node* node);
  // Marks the node as removed and gives up its uses, those of nested graphs too.
  void Detach(Node* node);
  void DetachAll();
  // Keeps a graph that is no longer an attribute alive, without its uses.
  void Retire(const std::shared_ptr<Graph>& graph);

  std::string name_;
  Node* parent_ = nullptr;
  Node* first_ = nullptr;
  Node* last_ = nullptr;
  int64_t num_nodes_ = 0;
  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;
  std::vector<Value*> initializers_;  // Removed ones stay, to make removal cheap.
  std::vector<Value*> free_values_;
  GraphRecord record_;
  std::vector<std::unique_ptr<Value>> owned_values_;
  std::vector<std::unique_ptr<Node>> owned_nodes_;
  std::vector<std::shared_ptr<Graph>> retired_graphs_;
};

}  // namespace onnx_opt
