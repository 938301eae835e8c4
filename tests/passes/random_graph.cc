#include "tests/passes/random_graph.h"

#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/runtime/interrupt.h"
#include "onnx_opt/runtime/session.h"
#include "tests/passes/equivalence.h"
#include "tests/passes/random_step.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

using absl::StrCat;
using absl::Substitute;
using std::string;

constexpr int64_t kMaxElements = 3000;

// Large numbers make later results too sensitive to rounding for a comparison.
bool IsModest(const Datum& datum) {
  if (!datum.is_tensor() || datum.tensor().size() > kMaxElements || datum.tensor().rank() > 5) {
    return false;
  }
  const Tensor numbers = Convert(datum.tensor(), DType::kDouble).value();
  return std::ranges::all_of(numbers.elements<double>(),
                             [](double x) { return std::abs(x) < 200; });
}

// Words, and the characters between them.
std::vector<string> Tokens(std::string_view text) {
  const auto is_letter = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-';
  };
  std::vector<string> tokens;
  for (const char c : text) {
    if (tokens.empty() || !is_letter(c) || !is_letter(tokens.back().back())) tokens.emplace_back();
    tokens.back() += c;
  }
  return tokens;
}

class GraphMaker {
 public:
  GraphMaker(uint64_t seed, const std::vector<RuleCase>& cases)
      : seed_(seed), dice_(seed), cases_(cases) {
    opset_ = dice_.OneIn(2) ? 21 : dice_.Pick({9, 11, 12, 13, 14, 17, 18, 23, 24});
  }

  RandomGraph Make() {
    for (int count = dice_.Between(1, 2); count > 0; --count) AddInput(RandomDeclaration());
    for (int64_t steps = dice_.Between(2, 14), attempts = 0; steps > 0 && attempts < 40;
         ++attempts) {
      steps -= dice_.OneIn(4)    ? TryCase()
               : dice_.OneIn(12) ? TryControlFlow()
               : dice_.OneIn(16) ? TrySplit()
                                 : Try(Step(Operand()));
    }
    std::vector<string> outputs = {pool_.back().name};
    for (const Sample& sample : pool_) {
      const bool is_unused = std::ranges::count(Tokens(body_), sample.name) == 1;
      if (dice_.OneIn(is_unused ? 2 : 14)) outputs.push_back(sample.name);
    }
    return {opset_, StrCat(inputs_, "|\n", body_, absl::StrJoin(outputs, ", "))};
  }

 private:
  string NewName() { return StrCat("v", names_++); }
  const Sample& Operand() { return dice_.OneIn(3) ? dice_.Pick(pool_) : pool_.back(); }
  string Step(const Sample& x) { return RandomStep(dice_, opset_, x, pool_); }

  string RandomDeclaration() {
    std::vector<string> dims(dice_.Between(1, 4));
    for (string& dim : dims) dim = dice_.Pick({"N", "N", "S", "M", "1", "2", "3", "4", "4", "6"});
    return StrCat(dice_.Pick({"", "", "", "", ":int64", ":bool"}), "[", absl::StrJoin(dims, ","),
                  "]");
  }

  string AddInput(const string& declaration) {
    string name = NewName();
    absl::StrAppend(&inputs_, name, declaration, " ");
    const Model model = ParseSketch(inputs_ + "| 0", opset_).value();
    pool_.push_back({name,
                     {Feed(model, {5, 7, 2}, seed_ + 1).back().datum.tensor(),
                      Feed(model, {2, 3, 4}, seed_ + 2).back().datum.tensor()}});
    return name;
  }

  // The outputs of a sketch on the values so far; none if it is invalid.
  std::vector<Sample> Evaluate(const string& sketch) {
    const absl::StatusOr<Model> model = ParseSketch("|" + sketch, opset_);
    const absl::StatusOr<Session> session = model.ok() ? Session::Create(*model) : model.status();
    if (!session.ok()) return {};
    std::vector<Sample> samples(model->graph().outputs().size());
    // A loop may double a tensor on each pass.
    absl::Status growth;
    const InterruptScope scope([&] { return growth; });
    const auto watch = [&](const Value& /*value*/, const Datum& datum) {
      if (datum.is_tensor() && datum.tensor().size() > 1 << 22) growth = Invalid("too large");
    };
    for (int run = 0; run < 2; ++run) {
      NamedData feed;
      for (const Value* input : model->graph().inputs()) {
        const auto found = std::ranges::find(pool_, input->name(), &Sample::name);
        if (found != pool_.end()) feed.push_back({found->name, found->runs[run]});
      }
      const absl::StatusOr<NamedData> outputs = session->Run(feed, {.on_value = watch});
      for (size_t i = 0; i < samples.size(); ++i) {
        if (!outputs.ok() || !IsModest((*outputs)[i].datum)) return {};
        samples[i].runs[run] = (*outputs)[i].datum.tensor();
      }
    }
    return samples;
  }

  // Adds the statements if they run, and offers the values of these names to later steps.
  bool Try(const string& statements, const std::vector<string>& names) {
    std::vector<Sample> samples = Evaluate(statements + absl::StrJoin(names, ","));
    if (samples.size() != names.size()) return false;
    absl::StrAppend(&body_, statements, "\n");
    for (size_t i = 0; i < names.size(); ++i) pool_.emplace_back(samples[i]).name = names[i];
    return true;
  }

  bool Try(const string& expression) {
    const string name = NewName();
    return Try(StrCat(name, " = ", expression, ";"), {name});
  }

  bool TrySplit() {
    const Sample x = Operand();
    if (x.runs[0].rank() == 0) return false;
    const int64_t axis = dice_.Below(x.runs[0].rank()), size = x.runs[0].dim(axis);
    const int64_t first = dice_.Below(size);
    const string a = NewName(), b = NewName();
    return Try(Substitute(opset_ >= 13 ? "$0, $1 = Split<axis=$2>($3, $4);"
                                       : "$0, $1 = Split<axis=$2, split=$4>($3);",
                          a, b, axis, x.name, ToString(Ints{first, size - first})),
               {a, b});
  }

  bool TryControlFlow() {
    const Sample x = Operand();
    const string size = Substitute("Gather(Shape($0), 0)", dice_.Pick(pool_).name);
    if (dice_.OneIn(2)) {
      const string yes = Step(x), no = dice_.OneIn(3) ? x.name : Step(x);
      const std::vector<Sample> both = Evaluate(yes + "," + no);
      if (both.empty() || both[0].runs[0].dtype() != both[1].runs[0].dtype()) return false;
      return Try(Substitute("If<then_branch={| $0}, else_branch={| $1}>($2($3, $4))", yes, no,
                            dice_.Pick({"Greater", "Less"}), size, dice_.Between(1, 3)));
    }
    Sample carried = x;
    carried.name = NewName();
    const string step = Step(carried), scan = Step(dice_.OneIn(2) ? x : carried);
    pool_.push_back(carried);
    const std::vector<Sample> next = Evaluate(step);
    pool_.pop_back();
    if (next.empty() || next[0].runs[0].dtype() != x.runs[0].dtype()) return false;
    // What grows with each pass would outgrow the memory in a long loop.
    const bool keeps_shape =
        next[0].runs[0].dims() == x.runs[0].dims() && next[0].runs[1].dims() == x.runs[1].dims();
    const string last = NewName(), all = NewName(),
                 trips = dice_.Pick<string>({"1", "2", "3", keeps_shape ? size : "2"});
    return Try(
        Substitute(
            "$0, $1 = Loop<body={i$0:int64[] c$0:bool[] $2:$3[]? | c$0, $4, $5}>($6, true, $7);",
            last, all, carried.name, Name(x.runs[0].dtype()), step, scan, trips, x.name),
        // A loop of no passes cannot know the shape of what it would have stacked.
        trips == size ? std::vector{last} : std::vector{all, last});
  }

  void Mutate(string& token) {
    static const std::vector<std::vector<string>> kKin = {
        {"Add", "Sub", "Mul", "Max"},
        {"Relu", "Neg", "Abs", "Tanh"},
        {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"},
        {"Less", "Greater", "LessOrEqual", "GreaterOrEqual"},
        {"Expand", "Reshape", "Tile"},
        {"Squeeze", "Unsqueeze"},
        {"MaxPool", "AveragePool"},
        {"Conv", "ConvTranspose"},
        {"N", "S", "M", "1", "4"}};
    if (int number = 0; absl::SimpleAtoi(token, &number)) {
      token = StrCat(dice_.Pick({0, 1, -1, 2, number + 1, number - 1, -number}));
    } else if (double real = 0; absl::SimpleAtod(token, &real)) {
      token = dice_.Pick({"0.5", "1.0", "-1.0", "2.0"});
    }
    for (const std::vector<string>& kin : kKin) {
      if (absl::ascii_isupper(token[0]) && std::ranges::count(kin, token) > 0)
        token = dice_.Pick(kin);
    }
  }

  // A value for an input of a case: a new input, or one like it that is there already.
  string Bind(const string& declaration) {
    const absl::StatusOr<Model> model = ParseSketch(StrCat("x", declaration, "| x"), opset_);
    const Value& wanted = *model->graph().inputs()[0];
    const Sample& candidate = Operand();
    const bool fits = candidate.runs[0].dtype() == wanted.dtype() &&
                      (candidate.runs[0].rank() == wanted.rank() || dice_.OneIn(4));
    return fits && !dice_.OneIn(3) ? candidate.name : AddInput(declaration);
  }

  bool TryCase() {
    const RuleCase& example = dice_.Pick(cases_);
    const auto era = [](int opset) { return (opset >= 11) + (opset >= 18); };
    // These are there for their extreme rounding, or have no output that is a plain tensor.
    for (const char* part : {"float16", "e30", "e-30", "12582912", "Floor", "Log", "undefined",
                             "-0.0", "STFT", "CumSum", "GridSample"}) {
      if (absl::StrContains(example.inputs + example.before, part)) return false;
    }
    if (era(example.opset) != era(opset_) || opset_ < example.opset - 3) return false;

    std::map<string, string> names;
    for (const std::string_view input : absl::StrSplit(example.inputs, ' ')) {
      std::vector<string> tokens = Tokens(input);
      for (string& token : tokens) {
        if (dice_.OneIn(8)) Mutate(token);
        if (token[0] == '-') token = "N";
      }
      names[tokens[0]] = Bind(absl::StrJoin(tokens.begin() + 1, tokens.end(), ""));
    }
    std::vector<string> tokens = Tokens(example.before), outputs = {NewName()};
    for (int changes = dice_.Below(6); changes > 0; --changes)
      Mutate(tokens[dice_.Below(std::ssize(tokens))]);
    // The last statement lists the outputs, each of which gets a name.
    std::vector<string> parts = {""};
    string statements;
    int depth = 0;
    for (const string& token : tokens) {
      depth += absl::StrContains("([{<", token) - absl::StrContains(")]}>", token);
      if (depth == 0 && token == ";") {
        statements += absl::StrJoin(std::exchange(parts, {""}), ",") + ";";
      } else if (depth == 0 && token == ",") {
        parts.emplace_back();
      } else {
        parts.back() += names.contains(token) ? names[token] : token;
      }
    }
    while (outputs.size() < parts.size()) outputs.push_back(NewName());
    for (size_t i = 0; i < parts.size(); ++i)
      absl::StrAppend(&statements, outputs[i], " = ", parts[i], ";");
    return Try(statements, outputs);
  }

  const uint64_t seed_;
  Dice dice_;
  const std::vector<RuleCase>& cases_;
  int opset_;
  int names_ = 0;
  string inputs_, body_;
  std::vector<Sample> pool_;
};

}  // namespace

RandomGraph MakeRandomGraph(uint64_t seed, const std::vector<RuleCase>& cases) {
  return GraphMaker(seed, cases).Make();
}

}  // namespace onnx_opt
