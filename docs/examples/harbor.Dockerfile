# Save as tests/Dockerfile in a Harbor task. requirements.txt names pytest-sciscore, and whatever
# the candidates import.
FROM python:3.12-slim
COPY . /tests
RUN pip install --no-cache-dir -r /tests/requirements.txt
WORKDIR /app
