"""The engine that needs no language model."""

from memhost.engines.protocols import Engines
from memhost.engines.rules.consolidator import RuleConsolidator
from memhost.engines.rules.extractor import RuleExtractor

RULE_ENGINES = Engines(RuleExtractor(), RuleConsolidator())
