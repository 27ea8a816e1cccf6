import os

# The switch that shows a red run: WORSE_MODEL=1 pytest
WORSE_MODEL = os.environ.get("WORSE_MODEL") == "1"
