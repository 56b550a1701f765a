"""SHAP values: how much each input contributes to each risk."""
