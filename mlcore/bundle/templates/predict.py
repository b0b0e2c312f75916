"""Add the model's predictions to each row of a CSV, Excel or Parquet file.

    python predict.py FILE --out predictions.csv

It needs only requirements.txt and the runtime directory. Loading model.joblib can run code, so
trust its source first.
"""

from pathlib import Path

from runtime.cli import run_predict_script

if __name__ == "__main__":
    run_predict_script(Path(__file__).resolve().parent)
