# Save as .github/workflows/physics.yml. The job fails unless every critical leaf has full marks.
name: physics
on: [push, pull_request]
permissions:
  contents: read

jobs:
  grade:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install pytest-sciscore and what the candidates import
        run: pip install -r requirements.txt
      - name: Grade
        run: pytest --sciscore --sciscore-require=critical --sciscore-json=results.json --sciscore-html=report.html
      - name: Write the summary
        if: ${{ !cancelled() && hashFiles('results.json') != '' }}
        run: sciscore report results.json --format markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the page and the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: sciscore
          path: |
            report.html
            results.json
