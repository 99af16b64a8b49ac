"""The engine that needs no language model."""

from memhost.pipeline.engines import Engines
from memhost.pipeline.rules.consolidator import RuleConsolidator
from memhost.pipeline.rules.extractor import RuleExtractor

RULE_ENGINES = Engines(RuleExtractor(), RuleConsolidator())
