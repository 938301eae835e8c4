#include <cmath>
#include <nlohmann/json.hpp>

#include "onnx_opt/diagnose/merge.h"

namespace onnx_opt {
namespace {

using Json = nlohmann::ordered_json;
using Case = CheckReport::Case;

constexpr std::pair<const char*, std::optional<Place> Location::*> kPlaces[] = {
    {"culprit", &Location::culprit},
    {"confirmed_at", &Location::confirmed_at},
    {"first_non_finite", &Location::first_non_finite}};

double ErrorOf(const Json& json) { return json.is_null() ? INFINITY : json.get<double>(); }

Json ToJson(const WorstElement& worst) {
  if (worst.error == 0) return {{"error", 0}};
  return {{"error", worst.error},
          {"index", worst.index},
          {"actual", worst.actual},
          {"expected", worst.expected}};
}

WorstElement WorstElementOf(const Json& json) {
  if (json.at("error") == 0) return {};
  return {ErrorOf(json.at("error")), json.at("index"), json.at("actual"), json.at("expected")};
}

Json ToJson(const CheckReport::Output& output) {
  const Comparison& result = output.comparison;
  Json json = {{"name", output.name}, {"ok", output.ok()}};
  if (!output.verdict.empty()) json["verdict"] = output.verdict;
  if (!result.mismatch.empty()) {
    json["mismatch"] = result.mismatch;
    return json;
  }
  json.update({{"elements", result.elements},
               {"out_of_tolerance", result.out_of_tolerance},
               {"non_finite_mismatches", result.non_finite_mismatches},
               {"shared_nans", result.shared_nans},
               {"max_absolute", ToJson(result.absolute)},
               {"max_relative", ToJson(result.relative)},
               {"cosine", result.cosine}});
  if (result.out_of_tolerance > 0) json["first_failure"] = result.first_failure;
  return json;
}

CheckReport::Output OutputOf(const Json& json) {
  CheckReport::Output output = {
      json.at("name"), {json.value("mismatch", "")}, json.value("verdict", "")};
  if (!output.comparison.mismatch.empty()) return output;
  output.comparison = {.elements = json.at("elements"),
                       .out_of_tolerance = json.at("out_of_tolerance"),
                       .non_finite_mismatches = json.at("non_finite_mismatches"),
                       .shared_nans = json.at("shared_nans"),
                       .first_failure = json.value("first_failure", Ints()),
                       .absolute = WorstElementOf(json.at("max_absolute")),
                       .relative = WorstElementOf(json.at("max_relative")),
                       .cosine = json.at("cosine")};
  output.is_rounding = json.at("ok") == true && !output.comparison.ok();
  return output;
}

Json ToJson(const Case& each) {
  Json json = {{"index", each.index},
               {"name", each.name},
               {"ok", each.ok()},
               {"stepwise", each.is_stepwise},
               {"outputs", Json::array()}};
  if (!each.error.empty()) json["error"] = each.error;
  for (const auto& output : each.outputs) json["outputs"].push_back(ToJson(output));
  return json;
}

Case CaseOf(const Json& json) {
  Case each = {json.at("index"), json.at("name"), json.value("error", ""), {}, json.at("stepwise")};
  for (const Json& output : json.at("outputs")) each.outputs.push_back(OutputOf(output));
  return each;
}

Json ToJson(const OutputSummary& output) {
  Json json = {{"samples", output.samples},
               {"failed", output.failed},
               {"elements", output.elements},
               {"median_error", output.Quantile(0.5)},
               {"p90_error", output.Quantile(0.9)},
               {"p99_error", output.Quantile(0.99)},
               {"max_error", output.max_error},
               {"min_cosine", output.min_cosine},
               {"top1_rows", output.top1.rows},
               {"top1_agreeing", output.top1.agreeing},
               {"worst", Json::array()},
               {"errors", Json::array()}};
  for (const auto& [index, name, error, ok] : output.worst) {
    json["worst"].push_back({{"index", index}, {"name", name}, {"error", error}, {"ok", ok}});
  }
  for (const auto& [error, count] : output.errors) json["errors"].push_back({error, count});
  return json;
}

OutputSummary SummaryOf(const Json& json) {
  OutputSummary output = {.samples = json.at("samples"),
                          .failed = json.at("failed"),
                          .elements = json.at("elements"),
                          .max_error = ErrorOf(json.at("max_error")),
                          .min_cosine = json.at("min_cosine"),
                          .top1 = {json.at("top1_rows"), json.at("top1_agreeing")}};
  for (const Json& sample : json.at("worst")) {
    output.worst.push_back(
        {sample.at("index"), sample.at("name"), ErrorOf(sample.at("error")), sample.at("ok")});
  }
  for (const Json& pair : json.at("errors")) output.errors[ErrorOf(pair.at(0))] = pair.at(1);
  return output;
}

Examination ExaminationOf(const Json& json) {
  Examination examination = {.report = {.has_generated_inputs = json.at("generated"),
                                        .total = json.at("total"),
                                        .shard = {json.at("shard").at(0), json.at("shard").at(1)},
                                        .samples = json.at("samples"),
                                        .failed = json.at("failed"),
                                        .stepwise = json.at("stepwise"),
                                        .skipped = json.at("skipped")},
                             .obstacle = json.value("obstacle", ""),
                             .fingerprint = json.at("fingerprint")};
  CheckReport& report = examination.report;
  for (const Json& each : json.at("data_sets")) report.cases.push_back(CaseOf(each));
  for (const Json& bad : json.at("first_skipped")) {
    report.first_skipped.push_back({bad.at("index"), bad.at("message")});
  }
  for (const auto& output : json.at("outputs").items())
    report.outputs[output.key()] = SummaryOf(output.value());
  for (const auto& [key, member] : kPlaces) {
    if (!json.contains(key)) continue;
    const Json& place = json.at(key);
    examination.location.*member =
        Place{place.at("op"), place.at("node"), place.at("value"), ErrorOf(place.at("error"))};
  }
  return examination;
}

}  // namespace

std::string ToJsonText(const Examination& examination) {
  const CheckReport& report = examination.report;
  Json json = {{"ok", report.ok()},
               {"generated", report.has_generated_inputs},
               {"fingerprint", examination.fingerprint},
               {"total", report.total},
               {"shard", {report.shard.index, report.shard.count}},
               {"samples", report.samples},
               {"failed", report.failed},
               {"stepwise", report.stepwise},
               {"skipped", report.skipped},
               {"first_skipped", Json::array()},
               {"data_sets", Json::array()},
               {"outputs", Json::object()}};
  for (const auto& [index, message] : report.first_skipped) {
    json["first_skipped"].push_back({{"index", index}, {"message", message}});
  }
  for (const Case& each : report.cases) json["data_sets"].push_back(ToJson(each));
  for (const auto& [name, output] : report.outputs) json["outputs"][name] = ToJson(output);
  for (const auto& [key, member] : kPlaces) {
    if (const std::optional<Place>& place = examination.location.*member) {
      json[key] = {{"op", place->op},
                   {"node", place->node},
                   {"value", place->value},
                   {"error", place->error}};
    }
  }
  if (!examination.obstacle.empty()) json["obstacle"] = examination.obstacle;
  // Names need not be valid UTF-8.
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

absl::StatusOr<Examination> ParseExamination(std::string_view json) {
  try {
    Examination examination = ExaminationOf(Json::parse(json));
    RETURN_IF_ERROR(examination.report.shard.Verify());
    return examination;
  } catch (const Json::exception& error) {
    return Invalid("this is not the JSON report of a check: ", Printable(error.what()));
  }
}

}  // namespace onnx_opt
